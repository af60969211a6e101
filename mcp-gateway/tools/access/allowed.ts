import { z } from 'zod';
import { id, strict } from '../../../core/schema';
import { mayPost, rightsOverRun } from '../../../services/access/allowed';
import { defineTool } from '../../mcp/tool';

const right = (about: string): z.ZodOptional<z.ZodBoolean> => z.boolean().optional().describe(about);

export const allowedTools = [
  defineTool({
    name: 'token.allowed',
    description: 'For the page: what you may do with a run or in a party that you can read.',
    access: 'person',
    readOnly: true,
    forCli: true,
    input: strict({ runId: id.optional(), partyId: id.optional() }),
    output: z.object({
      control: right('Act as its owner.'),
      decide: right('Approve, reject or answer it.'),
      followUp: right('Follow it up or retry it.'),
      writeRepo: right('Write its repo, as landing needs.'),
      pullRequest: right('Open a pull request for it on GitHub.'),
      fromCheckout: right('Deliver it with the CLI, from the checkout that it started from.'),
      post: right('Post to the party.'),
    }),
    handle: async ({ runId, partyId }, call) => ({
      ...(runId && (await rightsOverRun(call, runId))),
      post: partyId ? await mayPost(call, partyId) : undefined,
    }),
  }),
];
