/** A step's output for a person to read: long texts stand by themselves, without the escapes of JSON. */
export function describeOutput(output: unknown): string {
  if (output === undefined || output === null) return '';
  if (typeof output === 'string') return output;
  if (typeof output !== 'object' || Array.isArray(output)) return JSON.stringify(output, null, 2);
  return Object.entries(output)
    .map(([name, value]) => {
      const text = typeof value === 'string' ? value : JSON.stringify(value, null, 2);
      return `${name}:${text.includes('\n') ? '\n' : ' '}${text}`;
    })
    .join('\n');
}
