/** An expression, as a pipeline has it in a text. */
export const $ = (expression) => `\${{ ${expression} }}`;
