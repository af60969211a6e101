import { z } from 'zod';
import { endpointOf, isLoopback } from '../network/addresses';
import { httpUrl, section, variableName } from '../schema';
import { images } from './images';

const names = z.array(z.string().min(1));

/** Keys that came over plain HTTP could be anyone's. */
export function isTrustedTransport(url: string): boolean {
  return url.startsWith('https://') || (url.startsWith('http://') && isLoopback(endpointOf(url)?.host ?? ''));
}

export const trustedUrl = z.url().refine(isTrustedTransport, 'must be an https URL, or an http one on loopback');

const oidc = section({
  issuer: trustedUrl,
  audience: z.union([z.string().min(1), names.min(1)], 'is required: the "aud" of tokens meant for this plane'),
  jwksUri: trustedUrl.optional(),
  /** Which claims give the user's name and groups. */
  map: section({
    user: z.string().min(1).default('actor'),
    groups: names.default(['repository', 'repository_owner', 'job_workflow_ref', 'groups']),
  }).prefault({}),
  allowedOrgs: names.default([]),
  adminOrgs: names.default([]),
  enterprise: z.string().optional(),
  /** On other events, such as a comment, the actor did not choose the code that holds the token. */
  allowedEvents: names.default(['push', 'workflow_dispatch', 'schedule']),
  /** Each of these claims must have one of its values. */
  requiredClaims: z.record(z.string(), names.min(1)).default({}),
  /** What MCP clients are told to ask the issuer for. */
  scopes: names.optional(),
  /** The page's own client at the issuer. */
  web: section({
    clientId: z.string().min(1),
    /** A variable of the plane's environment. A public client has none. */
    clientSecretEnv: variableName.optional(),
    scopes: names.default(['openid', 'profile', 'email']),
  }).optional(),
});

export type OidcConfig = z.infer<typeof oidc>;

/** Top-level keys about who may call, from where, how often and with which images. */
export const accessKeys = {
  images: images.prefault({}),
  oidc: oidc.optional(),
  /** Where people reach the plane, if that is through a proxy. */
  publicUrl: httpUrl.optional(),
  allowedHosts: names.optional(),
  /** How long a browser stays signed in. An issuer is asked again after 12 hours at the latest. */
  webSessionHours: z.number().positive().max(8760).default(168),
  /** For each person and each run, on each gateway. */
  rateLimit: section({
    calls: z.int().min(1).default(60_000),
    seconds: z.int().min(1).max(86_400).default(60),
  }).prefault({}),
  /** The hosts that repo.add takes from an admin who is not in the config. */
  repoHosts: names.default(['github.com', 'gitlab.com', 'bitbucket.org']),
  auditDays: z.int().min(1).max(36_500).default(365),
};
