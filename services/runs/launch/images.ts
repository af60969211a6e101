import type { ArgumentPath } from '../../../core/errors';
import { imagesIn, type NamesImages, whyNotAllowed } from '../../../core/images/allowed';
import { refusalAt } from '../../../core/schema';
import type { Call } from '../../context';

/**
 * `settled` names images that need no leave, as a repo's entry and the caller's own run do. Until the config has a
 * list, an admin who could write one may name any image.
 */
export function refuseUnlessImagesAllowed(
  { caller, config }: Call,
  asked: NamesImages,
  settled: readonly (NamesImages | undefined)[],
  pathOf: (field: string[]) => ArgumentPath,
): void {
  const { allow } = config.images;
  if (!allow && caller.admin && !caller.run) return;
  const known = [...settled, caller.run?.definition].flatMap((each) => imagesIn(each ?? {}).map(({ image }) => image));
  for (const { image, path } of imagesIn(asked)) {
    const fault = !known.includes(image) && whyNotAllowed(image, allow);
    if (fault) throw refusalAt(pathOf(path), fault, 403);
  }
}

/** On Kubernetes, whoever may start a swarm may name its image, until the config has a list. */
export function isAnySwarmImageAllowed({ caller, config }: Call): boolean {
  return config.executor === 'kubernetes' && !config.images.allow && !caller.run;
}
