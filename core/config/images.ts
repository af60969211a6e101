import { z } from 'zod';
import { section } from '../schema';

const pattern = z
  .string()
  .regex(/^(?!\w+:\/\/)[\w*][\w./:@*-]{0,499}$/, 'must be an image or a pattern, such as "example.com/team/*"');

export const images = section({
  allow: z
    .array(pattern)
    .optional()
    .describe(
      "The images that runs and services may use. Default: Docker's official images, the dev container images, and any in an admin's own launch.",
    ),
  authFile: z
    .string()
    .min(1)
    .optional()
    .describe('On one machine: registry logins, as "skopeo login" writes them. Default: those of the plane\'s user.'),
  refreshSeconds: z
    .number()
    .min(0)
    .default(600)
    .describe('On one machine: how long a tag is taken to mean the same image.'),
});
