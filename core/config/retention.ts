import { z } from 'zod';
import { section } from '../schema';

const days = z.number().min(1).max(36_500);

export const retention = section({
  /** How long a mirror, an image or a package cache stays unused before it goes. */
  cacheDays: days.default(7),
  /** Above this, a package cache is begun afresh. */
  packageCacheBytes: z
    .int()
    .min(1)
    .default(10 * 2 ** 30),
  /** Above this, the oldest setup snapshots go. */
  setupCacheBytes: z
    .int()
    .min(1)
    .default(20 * 2 ** 30),
  /** Above this, the images that have been unused for longest go. */
  imageCacheBytes: z
    .int()
    .min(1)
    .default(30 * 2 ** 30),
  /** How long the embedded Temporal keeps a closed workflow. */
  historyDays: days.default(14),
  /** Deletes trees of runs that ended this long ago, if all their work has landed or they did none. */
  resultDays: days.optional(),
  /** The same, whatever became of their work. */
  unlandedDays: days.optional(),
});
