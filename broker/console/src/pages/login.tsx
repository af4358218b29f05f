import type { JSX } from 'preact';
import { logIn } from '../api.js';
import { useAction } from '../hooks.js';
import { Brand, Notice } from '../parts/basics.js';
import { Field, Form } from '../parts/forms.js';

export function LoginPage(): JSX.Element {
  const { outcome, run } = useAction();
  return (
    <main class="login">
      <section class="card">
        <Brand />
        <Form
          label="Log in"
          layout="stack"
          onSubmit={(field) => run(logIn(field('username'), field('password')))}
        >
          <Field label="User" name="username" autocomplete="username" required />
          <Field label="Password" name="password" autocomplete="current-password" required />
          <button type="submit" class="primary">
            Log in
          </button>
        </Form>
        <Notice outcome={outcome} />
      </section>
    </main>
  );
}
