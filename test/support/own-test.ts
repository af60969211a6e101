// Vitest remembers one running test, and forgets it whenever any test ends. So in concurrent tests its global
// `expect.poll` fails at random, and its global hooks go to another test. Here each finds the test that called it.
import { AsyncLocalStorage } from 'node:async_hooks';
import * as vitest from 'vitest';

const caller = new AsyncLocalStorage();
vitest.aroundEach((runTest, { task }) => (task.concurrent ? caller.run(task.context, runTest) : runTest()));

const onlyTest = { ...vitest, expect: { poll: vitest.expect.poll } };
const ownTest = () => caller.getStore() ?? onlyTest;

vitest.expect.poll = (...args) => ownTest().expect.poll(...args);
export const onTestFinished = (hook) => ownTest().onTestFinished(hook);
export const onTestFailed = (hook) => ownTest().onTestFailed(hook);
