import type { JSX } from 'preact';
import { Field } from '../ui/fields';
import { capitalized, plain } from '../ui/format';

type Schema = Record<string, unknown>;

const PREFIX = 'with.';

const textOf = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
const labelOf = (value: unknown): string =>
  typeof value === 'boolean' ? (value ? 'Yes' : 'No') : plain(textOf(value));

/** An empty control leaves the input to its default. */
function Control({ name, schema }: { name: string; schema: Schema }): JSX.Element {
  const { type, minimum, maximum } = schema;
  const required = !('default' in schema);
  const choices = Array.isArray(schema.enum) ? schema.enum : type === 'boolean' ? [true, false] : undefined;
  if (choices)
    return (
      <select name={name} required={required}>
        <option value="">{required ? 'Choose' : labelOf(schema.default)}</option>
        {choices
          .filter((choice) => required || textOf(choice) !== textOf(schema.default))
          .map((choice) => (
            <option key={textOf(choice)} value={textOf(choice)}>
              {labelOf(choice)}
            </option>
          ))}
      </select>
    );
  const common = { name, required, placeholder: required ? undefined : plain(textOf(schema.default)) };
  if (type === 'number' || type === 'integer')
    return (
      <input
        {...common}
        type="number"
        step={type === 'integer' ? 1 : 'any'}
        min={minimum as number}
        max={maximum as number}
      />
    );
  return (
    <textarea {...common} rows={required ? 3 : 2} class={type === 'array' || type === 'object' ? 'code' : undefined} />
  );
}

/** A field for each input of a pipeline, chosen by its JSON Schema. Those that need a value come first. */
export function InputFields({ inputs }: { inputs: Record<string, Schema> }): JSX.Element {
  const entries = Object.entries(inputs).sort(([, a], [, b]) => Number('default' in a) - Number('default' in b));
  return (
    <>
      {entries.map(([name, schema]) => {
        const hints = [
          typeof schema.description === 'string' && plain(schema.description),
          schema.type === 'array' && 'A list in YAML or JSON, such as [a, b].',
          schema.type === 'object' && 'In YAML or JSON.',
        ];
        return (
          <Field key={name} label={capitalized(plain(name))} hint={hints.filter(Boolean).join(' ')}>
            <Control name={PREFIX + name} schema={schema} />
          </Field>
        );
      })}
    </>
  );
}

/** The inputs among a form's fields. They stay text, which the plane reads by each input's schema. */
export function inputsIn(fields: Partial<Record<string, string>>): Record<string, string | undefined> {
  return Object.fromEntries(
    Object.entries(fields).flatMap(([name, value]) =>
      name.startsWith(PREFIX) ? [[name.slice(PREFIX.length), value]] : [],
    ),
  );
}
