import { matchesImage, parseReference } from './reference';

/** Docker's official images and the dev container ones. They are public, and no stranger can publish there. */
export const DEFAULT_IMAGES = ['docker.io/library/*', 'mcr.microsoft.com/devcontainers/*'];

export interface NamesImages {
  image?: string;
  services?: Record<string, { image?: string }>;
}

/** Each image that a launch, a repo or a gate names, with the path of its field. */
export function imagesIn({ image, services = {} }: NamesImages): { image: string; path: string[] }[] {
  const ofServices = Object.entries(services).flatMap(([name, service]) =>
    service.image ? { image: service.image, path: ['services', name, 'image'] } : [],
  );
  return [...(image ? [{ image, path: ['image'] }] : []), ...ofServices];
}

/** `allow` is the config's list. */
export function whyNotAllowed(image: string, allow: readonly string[] = DEFAULT_IMAGES): string | undefined {
  if (allow.some((pattern) => matchesImage(pattern, image))) return undefined;
  const { registry, path } = parseReference(image);
  return `${image} is not an allowed image; an admin can add "${registry}/${path}" to images.allow in the plane's config, and restart the plane`;
}
