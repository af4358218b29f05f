import type { ComponentChildren, JSX } from 'preact';
import { ago } from '../../../src/admin/durations.js';
import { escapeControls } from '../../../src/ctl/terminal.js';
import type { Outcome } from '../hooks.js';

const MAX_SHOWN_CHARACTERS = 300;

interface Parent {
  readonly children: ComponentChildren;
}

export function shortened(text: string, most: number = MAX_SHOWN_CHARACTERS): string {
  return text.length > most ? `${text.slice(0, most)}…` : text;
}

/** Text from a stranger. It shows its control characters, and cannot reorder the text around it. */
export function Text({ value }: { value: string | null | undefined }): JSX.Element {
  return value === null || value === undefined ? (
    <span class="muted">–</span>
  ) : (
    <bdi>{escapeControls(shortened(value))}</bdi>
  );
}

export function Ago({ at }: { at: number | undefined }): JSX.Element | null {
  if (at === undefined) return null;
  const date = new Date(at * 1000);
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {ago(at)}
    </time>
  );
}

export function Brand(): JSX.Element {
  return (
    <h1 class="brand">
      <img src="icon.svg" alt="" width="24" height="24" />
      Mercurio
    </h1>
  );
}

export function Badge({ tone, children }: Parent & { tone?: 'good' | 'bad' | undefined }): JSX.Element {
  return <span class={`badge ${tone ?? ''}`}>{children}</span>;
}

export function Card({
  title,
  extra,
  children,
}: Parent & { title: string; extra?: ComponentChildren }): JSX.Element {
  return (
    <section class="card" aria-label={title}>
      <div class="heading">
        <h2>{title}</h2>
        {extra}
      </div>
      {children}
    </section>
  );
}

export function Problem({ text }: { text: string | undefined }): JSX.Element | null {
  if (text === undefined) return null;
  return (
    <p class="notice bad" role="alert">
      {escapeControls(shortened(text.charAt(0).toUpperCase() + text.slice(1), 1000))}
    </p>
  );
}

export function Notice({ outcome }: { outcome: Outcome | undefined }): JSX.Element | null {
  if (outcome === undefined || outcome.failed) return <Problem text={outcome?.text} />;
  return (
    <p class="notice good" role="status">
      {outcome.text}
    </p>
  );
}

/** Leaves out the facts that are undefined. */
export function Facts({ facts }: { facts: Readonly<Record<string, string | undefined>> }): JSX.Element {
  return (
    <dl>
      {Object.entries(facts).flatMap(([name, value]) =>
        value === undefined
          ? []
          : [<dt key={`${name}:`}>{name}</dt>, <dd key={name}>{escapeControls(shortened(value))}</dd>],
      )}
    </dl>
  );
}
