import type { ComponentChildren, JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Reading } from '../data/use-tool';
import { linkBackTo, linkWith } from '../router';
import { capitalized, plain } from './format';
import { Icon, type IconName } from './icon';

interface Parent {
  children?: ComponentChildren;
}

interface HeadingProps extends Parent {
  title: string;
  /** For the page of one record: its id, and the links that lead up from it, by label. */
  id?: string;
  above?: Record<string, string | undefined>;
  beside?: ComponentChildren;
}

/** `children` are the page's actions. */
export function Heading({ title, id, above, beside, children }: HeadingProps): JSX.Element {
  useEffect(() => {
    document.title = `${title} · Metaprompt`;
  }, [title]);
  return (
    <header class="heading">
      {above && (
        <nav class="crumbs" aria-label="Breadcrumb">
          {Object.entries(above).map(
            ([label, href]) =>
              href && (
                <a key={label} {...linkBackTo(href)}>
                  {label}
                </a>
              ),
          )}
          <code>{id}</code>
        </nav>
      )}
      <div class="title">
        <h1>{title}</h1>
        {beside}
      </div>
      <div class="actions">{children}</div>
    </header>
  );
}

export function Empty({
  icon,
  title,
  command,
  children,
}: Parent & { icon: IconName; title: string; command?: string }): JSX.Element {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      <p>{children}</p>
      {command && <code>{command}</code>}
    </div>
  );
}

export function Problem({ message }: { message?: string }): JSX.Element | null {
  return message ? (
    <p class="problem" role="alert">
      {plain(message)}
    </p>
  ) : null;
}

const FAILURES: Record<number, string> = {
  0: 'The plane is away',
  403: 'You have no access to this',
  404: 'Not found',
};

interface LoadedProps<Value> {
  from: Reading<Value>;
  children(value: Value): ComponentChildren;
}

/** Shows a reading's value, or else that it is on its way or why it is not. */
export function Loaded<Value>({ from: { value, error, reload }, children }: LoadedProps<Value>): JSX.Element {
  if (value !== undefined) return <>{children(value)}</>;
  if (!error) return <div class="loading" role="status" aria-label="Loading" />;
  return (
    <div class="empty" role="alert">
      <Icon name="alert" />
      <h2>{FAILURES[error.status] ?? 'This could not be loaded'}</h2>
      <p>{error.message}</p>
      <button type="button" onClick={reload}>
        Try again
      </button>
    </div>
  );
}

interface ChoicesProps {
  label: string;
  name: string;
  chosen: string;
  options: [value: string, label: string][];
  look?: 'segments' | 'tabs';
}

/** Links that set one key of the address's query, so that each choice can be bookmarked. */
export function Choices({ label, name, chosen, options, look = 'segments' }: ChoicesProps): JSX.Element {
  return (
    <nav class={look} aria-label={label}>
      {options.map(([value, text]) => (
        <a
          key={value}
          href={linkWith({ [name]: value, before: undefined })}
          aria-current={value === chosen || undefined}
        >
          {text}
        </a>
      ))}
    </nav>
  );
}

interface FactsProps {
  of: Record<string, ComponentChildren>;
  look?: 'facts' | 'tiles';
}

/** Entries without a value are left out. */
export function Facts({ of, look = 'facts' }: FactsProps): JSX.Element {
  return (
    <dl class={look}>
      {Object.entries(of).map(([name, value]) =>
        value || value === 0 ? (
          <div key={name}>
            <dt>{capitalized(name)}</dt>
            <dd>{value}</dd>
          </div>
        ) : null,
      )}
    </dl>
  );
}

/** A box that scrolls, which a keyboard has to be able to reach. */
export function Output({ text }: { text: string }): JSX.Element {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
    <pre class="output" tabIndex={0}>
      {text}
    </pre>
  );
}

export function Outside({ href, children }: Parent & { href?: string }): JSX.Element | null {
  return href ? (
    <a class="button" href={href} target="_blank" rel="noreferrer">
      {children} <Icon name="external" />
    </a>
  ) : null;
}

/** Saves content as plain bytes, never as the type that an agent claims, so that no browser runs it. */
export function download(name: string, content: BlobPart): void {
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
