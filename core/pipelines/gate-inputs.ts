import { ignoreRefusal } from '../errors';
import { MAX } from '../limits';
import type { StepDefinition } from '../runs/definition';
import { fill } from './fill';
import type { Inputs } from './inputs';
import { ownInputs } from './template';

/** A pipeline's definition once its inputs are known. Its final check goes without a variable that needs more, such as an item. */
export function withInputs(definition: StepDefinition, inputs: Inputs): StepDefinition {
  const { finalGate, fallbackGate, gateEnv = {} } = definition;
  const env = { ...(finalGate ?? fallbackGate)?.env };
  for (const [name, template] of Object.entries(gateEnv)) {
    try {
      env[name] = fill(template, { inputs }, MAX.commandBytes);
    } catch (error) {
      ignoreRefusal(error);
      delete env[name];
    }
  }
  return {
    ...definition,
    with: ownInputs(inputs),
    finalGate: finalGate && { ...finalGate, env },
    fallbackGate: fallbackGate && { ...fallbackGate, env },
  };
}
