import type { ComponentChildren, JSX } from 'preact';

interface FieldProps {
  label: string;
  hint?: string;
  children: ComponentChildren;
}

export function Field({ label, hint, children }: FieldProps): JSX.Element {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is its child
    <label class="field">
      <span>
        {label} {hint && <small>{hint}</small>}
      </span>
      {children}
    </label>
  );
}

interface BudgetFieldProps {
  label?: string;
  hint?: string;
  value?: number;
  /** What has been spent already, since a budget of no more would change nothing. */
  above?: number;
  required?: boolean;
}

export function BudgetField({
  label = 'Budget',
  hint = 'US dollars, optional',
  value,
  above = 0,
  required,
}: BudgetFieldProps): JSX.Element {
  return (
    <Field label={label} hint={hint}>
      <input
        name="budget"
        type="number"
        inputMode="decimal"
        min={above ? (Math.floor(above * 100 + 1e-6) + 1) / 100 : 0.0001}
        step="any"
        defaultValue={value?.toString()}
        required={required}
      />
    </Field>
  );
}

export function numberIn(field: string | undefined): number | undefined {
  return field === undefined ? undefined : Number(field);
}
