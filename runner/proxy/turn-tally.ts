import { addByModel, type ModelUsage, partOf } from '../../core/budgets/by-model';
import { changeOf } from '../../core/budgets/ledger';
import { addUsage, NO_USAGE, type Usage } from '../../core/runs/run';
import type { CliUsage, TurnUsage } from './contract';

/** How a request's cost was found: its answer `stated` it, was `cut` off, or was whole and `silent` on it. */
export type Basis = 'stated' | 'cut' | 'silent';

export interface Count {
  usage: Usage;
  models?: ModelUsage[];
}

export function addCounts(a: Count, b: Count): Count {
  return { usage: addUsage(a.usage, b.usage), models: addByModel(a.models, b.models) };
}

/** One turn's usage. The proxy's count and the CLI's are of the same requests, so one of them stands and they are not added. */
export class TurnTally {
  cli: CliUsage = {};
  /** Whether a request has passed that the proxy counts, and whether one has in a format that it cannot count. */
  hasMetered = false;
  hasUnmetered = false;
  private counted: Count = { usage: NO_USAGE };
  /** What had been counted when the CLI's report last grew. */
  private covered?: Count;
  private readonly bases = new Set<Basis>();

  constructor(private readonly chargeOf: (usage: Usage) => number) {}

  add(usage: Usage, basis: Basis, model?: string): void {
    this.counted = addCounts(this.counted, { usage, models: partOf(model, usage) });
    this.bases.add(basis);
  }

  report(cli: CliUsage): void {
    if (this.chargeOf(cli.reported ?? NO_USAGE) > this.chargeOf(this.cli.reported ?? NO_USAGE))
      this.covered = this.counted;
    this.cli = cli;
  }

  /** Whether the CLI is spending where the proxy cannot hold it back. */
  get spendsUnmetered(): boolean {
    return !this.hasMetered || this.hasUnmetered || !!this.cli.bypasses;
  }

  get total(): TurnUsage & Count {
    const { reported, models, estimate, bypasses } = this.cli;
    const cli = { usage: reported ?? estimate ?? NO_USAGE, models, estimated: !reported && !!estimate };
    const own = { ...this.counted, estimated: this.bases.has('cut') || this.bases.has('silent') };
    if (!this.hasMetered) return cli;
    if (bypasses) return { ...addCounts(own, cli), estimated: own.estimated || cli.estimated };
    // Where the endpoint never states usage, our estimates give way to the CLI's figure for the same requests.
    if (this.covered && this.bases.has('silent') && !this.bases.has('stated')) {
      const since = {
        usage: changeOf(own.usage, this.covered.usage),
        models: addByModel(own.models, this.covered.models, -1),
      };
      return { ...addCounts(cli, since), estimated: this.chargeOf(since.usage) > 0 };
    }
    return this.hasUnmetered && this.chargeOf(cli.usage) > this.chargeOf(own.usage) ? cli : own;
  }
}
