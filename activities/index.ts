import type { ActivityContext } from './context';
import * as cronActivities from './crons';
import * as pullRequestActivities from './github/pull-requests';
import * as triggerActivities from './github/triggers';
import { landingActivities } from './landing';
import * as notificationActivities from './notifications';
import * as partyActivities from './parties';
import * as pipelineActivities from './pipelines';
import * as runActivities from './runs';
import { swarmActivities } from './swarms';
import * as upkeepActivities from './upkeep';

/** Any of them may run twice, or be cut off at any point and run again. */
const definitions = {
  ...runActivities,
  ...pipelineActivities,
  ...partyActivities,
  ...cronActivities,
  ...landingActivities,
  ...swarmActivities,
  ...pullRequestActivities,
  ...triggerActivities,
  ...notificationActivities,
  ...upkeepActivities,
};

type Bound<Definition> = Definition extends (context: ActivityContext, ...args: infer Args) => infer Result
  ? (...args: Args) => Result
  : never;

export type Activities = { [Name in keyof typeof definitions]: Bound<(typeof definitions)[Name]> };

export function createActivities(context: ActivityContext): Activities {
  const bind = (definition: (context: ActivityContext, ...args: never[]) => unknown): unknown =>
    definition.bind(null, context);
  return Object.fromEntries(
    Object.entries(definitions).map(([name, definition]) => [name, bind(definition)]),
  ) as Activities;
}
