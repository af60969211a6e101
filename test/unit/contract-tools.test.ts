// The tools that clients of the wire contract call. None may go missing or be renamed.
import { expect, test } from 'vitest';
import { listAll } from '../../mcp-gateway/mcp/listing';

const GROUPS = {
  harness: 'list get',
  model: 'list',
  skill: 'list',
  mcp: 'list',
  repo: 'list',
  asset: 'list',
  run: 'create get list result wait instruct kill cancel logs share unshare',
  job: 'kill logs run spawn wait progress',
  self: 'suspend exit',
  party: 'create get list add close',
  coord: 'post inbox members wait signal barrier handoff artifact.put artifact.get',
  session: 'create list get attach delete',
  cron: 'create list get enable delete',
  memory: 'put search get delete',
  jj: 'status log new squash diff describe rebase bookmark git.fetch git.push',
  vcs: 'cred.mint',
  app: 'list cred.mint',
  gh: 'issue.list issue.get issue.create issue.comment issue.update pr.list pr.get pr.create pr.review pr.merge',
};

test("all 77 tools of the contract are in a person's listing", () => {
  const wanted = Object.entries(GROUPS).flatMap(([group, names]) => names.split(' ').map((name) => `${group}.${name}`));
  const listed = listAll({ caller: { user: 'alice', groups: [], admin: false, via: 'config' } }, '').map(
    ({ name }) => name,
  );
  expect(new Set(wanted).size).toBe(77);
  expect(wanted.filter((name) => !listed.includes(name))).toEqual([]);
});
