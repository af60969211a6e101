import { installCommand, missingPackages } from '../../core/host/system-packages';
import { whyNotAllowed } from '../../core/images/allowed';
import { refusalAt } from '../../core/schema';
import type { ServiceContext } from '../context';

/** What MetaMorph builds its own image from. The plane brings git, Node.js and the agent's CLI itself. */
const STOCK_IMAGE = 'ubuntu:24.04';
const STOCK_PACKAGES = ['build-essential', 'ca-certificates', 'curl', 'gettext-base', 'jq'];

export interface Environment {
  image?: string;
  packages?: string[];
}

const listOf = (packages: readonly string[]): string[] => [...new Set(packages)].sort();

/** Where a swarm's turns and checks run. With no image that is the machine, unless it lacks one of the packages. */
export function environmentOf({ config, whyNoImages }: ServiceContext, asked: Environment): Environment {
  const { image } = asked;
  const packages = asked.packages?.length ? listOf(asked.packages) : undefined;
  if (config.executor !== 'local') return { image, packages };
  if (image) {
    const obstacle = whyNoImages();
    if (obstacle) throw refusalAt(['image'], obstacle, 409);
    return { image, packages };
  }

  const missing = missingPackages(packages ?? [], process.env.PATH);
  if (!packages || missing.length === 0) return { packages };
  const obstacle = whyNoImages() ?? whyNotAllowed(STOCK_IMAGE, config.images.allow);
  if (!obstacle) return { image: STOCK_IMAGE, packages: listOf([...STOCK_PACKAGES, ...packages]) };
  throw refusalAt(
    ['packages'],
    `the plane's machine lacks ${missing.join(', ')}; run "sudo ${installCommand(missing)}" there. The plane could add them to an image instead, but ${obstacle}`,
    409,
  );
}
