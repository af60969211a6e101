import { valuesOf } from '../../core/pipelines/expand';
import type { Values } from '../../core/pipelines/expression';
import type { Scope } from '../../core/pipelines/template';
import type { Queryable } from '../../store/database';
import { findStepValues } from '../../store/pipelines/programs';

/** Outputs are an agent's words, so they are read here and never pass through a workflow. */
export async function readValues(db: Queryable, scope: Scope): Promise<Values> {
  return valuesOf(scope, await findStepValues(db, Object.values(scope.steps)));
}
