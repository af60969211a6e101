export const CONSTRUCTS = ['forEach', 'loop', 'round', 'uses', 'approval'] as const;

/** What a rerun knows of a step that it could not settle beforehand. All are run ids. */
export interface Rerun {
  /** The step's counterpart in the earlier pipeline. */
  of?: string;
  /** The run that a person gave in its place. */
  standIn?: string;
  /** For the steps inside it, by their counterparts: those to run anyway, and those with a stand-in. */
  from?: string[];
  use?: Record<string, string>;
}

/** A run's place in a pipeline's program. A follow-up has none of this. */
export interface StepFacts {
  /** Set for a step with no process, which stands for the runs inside it. */
  construct?: (typeof CONSTRUCTS)[number];
  maxParallel?: number;
  allowFailures?: boolean;
  /** For an item: the start of its value as text, a hash of the whole, and its place in the list. */
  item?: string;
  itemKey?: string;
  index?: number;
  round?: number;
  /** The steps, items and rounds around it, in words, as in "each: api, round 2". */
  place?: string;
  /** How many of its ancestors are constructs. Those do not count towards `maxDepth`. */
  nesting?: number;
  /** Its graph must call `prepareSteps` before it starts. */
  unprepared?: boolean;
  /** Runs outside its graph that it is told of, beside those in `after`. */
  toldOf?: string[];
  /** What people said as they approved the work, or sent it back. */
  notes?: string[];
  /** The same step in an earlier round, whose conversation it goes on with. */
  continues?: string;
  rerun?: Rerun;
  /** The run that did the work that it ended with. */
  reusedFrom?: string;
  /** That run was no try at this very step, so it gives no verdict of the step's check. */
  isStandIn?: boolean;
  /** Set on the root that `pipeline.rerun` made. */
  isRerun?: boolean;
  /** Why a loop could not start its next round. */
  fault?: string;
}
