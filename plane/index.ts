export { down, isRunning } from './down';
export { installAllTools } from './tools';
export type { Plane, Role, UpOptions } from './up';

/** Loads a function's module at its first call. That takes a second, which `down` should not have to wait. */
function lazy<Args extends unknown[], Result>(
  load: () => Promise<(...args: Args) => Promise<Result>>,
): (...args: Args) => Promise<Result> {
  return async (...args) => (await load())(...args);
}

export const startPlane = lazy(async () => (await import('./up')).startPlane);
export const checkHome = lazy(async () => (await import('./doctor')).checkHome);
export const backup = lazy(async () => (await import('./backup/backup')).backup);
export const temporalCli = lazy(async () => (await import('./temporal-cli')).temporalCli);
export const restore = lazy(async () => (await import('./backup/restore')).restore);
export const installService = lazy(async () => (await import('./boot-service')).installService);
export const uninstallService = lazy(async () => (await import('./boot-service')).uninstallService);
export const sandboxSettings = lazy(async () => (await import('./sandbox-settings')).sandboxSettings);
