import type { ComponentChildren, JSX } from 'preact';
import { MAX_PAGE_SIZE } from '../../../src/admin/names.js';
import { escapeControls } from '../../../src/ctl/terminal.js';
import { useQuery } from '../hooks.js';
import { shortened } from './basics.js';

/** Gives a field's text: empty for a switch that is off. */
export type FieldReader = (name: string) => string;

interface FormProps {
  readonly label: string;
  readonly layout?: 'row' | 'stack';
  readonly children: ComponentChildren;
  /** Resolving to true empties the form. */
  onSubmit(field: FieldReader): unknown;
}

export function Form({ label, layout = 'row', onSubmit, children }: FormProps): JSX.Element {
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    const data = new FormData(form);
    if ((await onSubmit((name) => String(data.get(name) ?? ''))) === true) form.reset();
  };
  return (
    <form class={layout} aria-label={label} onSubmit={submit}>
      {children}
    </form>
  );
}

interface FieldProps {
  readonly label: string;
  readonly name: string;
  readonly required?: boolean;
  readonly placeholder?: string;
  readonly defaultValue?: string;
  readonly autocomplete?: 'off' | 'username' | 'current-password' | 'new-password';
}

export function Field({ label, autocomplete = 'off', ...input }: FieldProps): JSX.Element {
  const kind = autocomplete.endsWith('password')
    ? ({ type: 'password' } as const)
    : ({ type: 'text' } as const);
  const typing = { autocomplete, spellcheck: false, autocapitalize: 'none' } as const;
  return (
    <label class="grow">
      {label}
      <input {...kind} {...typing} {...input} />
    </label>
  );
}

export function Switch({ label, name }: { label: string; name: string }): JSX.Element {
  return (
    <label class="switch">
      <input type="checkbox" name={name} />
      {label}
    </label>
  );
}

interface ChoiceProps {
  readonly label: string;
  readonly name?: string;
  readonly options: readonly (readonly [value: string, text: string])[];
  readonly value?: string;
  onChange?(value: string): void;
}

export function Choice({ label, name, options, value, onChange }: ChoiceProps): JSX.Element {
  return (
    <label>
      {label}
      <select
        name={name}
        value={value}
        aria-label={label}
        onChange={(event) => onChange?.(event.currentTarget.value)}
      >
        {options.map(([each, text]) => (
          <option key={each} value={each}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

/** Shows nothing on a broker with one vhost. */
export function VhostChoice({
  value,
  onChange,
}: Required<Pick<ChoiceProps, 'value' | 'onChange'>>): JSX.Element | null {
  const vhosts = useQuery('listVhosts', { count: MAX_PAGE_SIZE }, 30_000).data?.vhosts ?? [];
  if (vhosts.length < 2 && value === '/') return null;
  return (
    <div class="row">
      <Choice
        label="Vhost"
        value={value}
        onChange={onChange}
        options={vhosts.map(({ name }) => [name, name])}
      />
    </div>
  );
}

export function isConfirmed(verb: string, name: string): boolean {
  return confirm(`${verb} "${escapeControls(shortened(name))}"?`);
}
