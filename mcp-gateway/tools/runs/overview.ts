import { z } from 'zod';
import { Refusal } from '../../../core/errors';
import { id, strict } from '../../../core/schema';
import { SPEND_GROUPS, sumSpend } from '../../../store/budgets/spend';
import { defineTool } from '../../mcp/tool';
import { statusTools } from './status';

const spent = z
  .array(z.object({ name: z.string(), costUsd: z.number(), tokens: z.number(), unpricedTokens: z.number() }))
  .meta({ title: 'Spending' });

export const overviewTools = [
  ...statusTools,
  defineTool({
    name: 'spend.report',
    description:
      "What was spent, by UTC day, user, repo and model, dearest first. An admin sees everyone's, others their own.",
    access: 'person',
    readOnly: true,
    input: strict({ days: z.int().min(1).max(3660).default(30).describe('Today included.'), user: id.optional() }),
    output: z.object({ day: spent, user: spent, repo: spent, model: spent, dailyBudgetUsd: z.number() }),
    async handle({ days, user: named }, { caller, database, config }) {
      const user = named ?? (caller.admin ? undefined : caller.user);
      if (!caller.admin && user !== caller.user)
        throw new Refusal(403, "only an admin can read another user's spending");
      const sums = await sumSpend(database, days, user);
      const [day = [], users = [], repo = [], model = []] = SPEND_GROUPS.map((wanted) =>
        sums.flatMap(({ group, ...sum }) => (group === wanted ? sum : [])),
      );
      return { day, user: users, repo, model, dailyBudgetUsd: config.limits.dailyBudgetUsd };
    },
  }),
];
