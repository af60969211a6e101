export { prepareSteps } from './prepare';
export { nextRound } from './rounds';
