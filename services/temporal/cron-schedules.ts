import {
  type CalendarSpec,
  type Client,
  DAYS_OF_WEEK,
  type DayOfWeek,
  MONTHS,
  type Month,
  type ScheduleOptions,
  type ScheduleSpec,
} from '@temporalio/client';
import { type Cron, scheduleIdOf } from '../../core/crons/cron';
import { type Crontab, parseCrontab } from '../../core/crons/crontab';
import { nextFireTimes, timesAtClockChanges } from '../../core/crons/fire-times';
import { TimeZone } from '../../core/crons/time-zone';
import { DAY_MS, MINUTE_MS } from '../../core/duration';
import { keywordPairs } from '../../core/protocol/messages';
import { toSummary } from '../../core/protocol/workflow-status';
import { deleteCron, lockCron, markSynced } from '../../store/crons/crons';
import type { Database } from '../../store/database';
import { topics } from '../../store/wakeups';
import { deleteSchedule, putSchedule } from './schedules';

const YEAR = 366 * DAY_MS;
const HOUR = 60 * MINUTE_MS;
/** Each sync looks this far ahead, and a plane syncs when it starts and once a day. */
const YEARS_AHEAD = 2;
const MOST_CAUGHT_UP = 60;
const LONGEST_CATCH_UP_MS = 7 * DAY_MS;

const monthNamed = (month: number): Month => MONTHS[month - 1] as Month;

/** A job of every hour of every day reads only the minute hand, which most zones share with UTC. */
function ignoresZone({ atFixedTimes, hours, months, days }: Crontab, zone: TimeZone, now: number): boolean {
  const everyDay =
    months.length === 12 && days.some(({ ofMonth, ofWeek }) => ofMonth.length === 31 && ofWeek.length === 7);
  const moments = [now, ...zone.changesBetween(now, now + YEARS_AHEAD * YEAR).map(({ at }) => at)];
  return !atFixedTimes && hours.length === 24 && everyDay && moments.every((at) => zone.offsetAt(at) % HOUR === 0);
}

/**
 * A calendar wants both its day of month and its day of week, so crontab's "either" takes two.
 * Calendars pass over a time that the clocks skip, and east of Greenwich miss one pass of a time that
 * repeats. So each of those instants is also given as an interval, whose length is its time since 1970.
 */
function specOf(crontab: Crontab, zone: TimeZone, now: number): ScheduleSpec {
  const calendars = crontab.days.map(
    ({ ofMonth, ofWeek }): CalendarSpec => ({
      minute: crontab.minutes,
      hour: crontab.hours,
      dayOfMonth: ofMonth,
      month: crontab.months.map(monthNamed),
      dayOfWeek: ofWeek.map((day) => DAYS_OF_WEEK[day] as DayOfWeek),
    }),
  );
  if (ignoresZone(crontab, zone, now)) return { calendars };
  const instants = timesAtClockChanges(crontab, zone, now - YEAR, now + YEARS_AHEAD * YEAR);
  return { calendars, intervals: instants.map((every) => ({ every })), timezone: zone.name };
}

/** Temporal starts a workflow for each time that it missed, and all but one are dropped, so they are kept few. */
function catchUpMs(crontab: Crontab, zone: TimeZone, now: number): number {
  const times = nextFireTimes(crontab, zone, now, MOST_CAUGHT_UP);
  const span = times.length < MOST_CAUGHT_UP ? Infinity : (times.at(-1) as number) - (times[0] as number) + MINUTE_MS;
  return Math.min(span, LONGEST_CATCH_UP_MS);
}

function scheduleOf(cron: Cron, taskQueue: string): ScheduleOptions {
  const [crontab, zone, now] = [parseCrontab(cron.schedule), new TimeZone(cron.timezone), Date.now()];
  const typedSearchAttributes = keywordPairs({ MetapromptOwner: cron.owner });
  return {
    scheduleId: scheduleIdOf(cron),
    spec: specOf(crontab, zone, now),
    action: {
      type: 'startWorkflow',
      workflowType: 'cron',
      workflowId: scheduleIdOf(cron),
      taskQueue,
      args: [cron.id],
      staticSummary: toSummary(`cron ${cron.name} of ${cron.owner}`),
      typedSearchAttributes,
    },
    policies: {
      // The policy is the workflow's job. A Schedule would skip with no record, or cancel for a firing that is then dropped.
      overlap: 'ALLOW_ALL',
      catchupWindow: catchUpMs(crontab, zone, now),
    },
    state: { paused: !cron.enabled, note: `"${cron.schedule}" for ${cron.owner}. Change it with metaprompt cron.` },
    typedSearchAttributes,
  };
}

/** Makes a cron's Schedule match its row as that is now, so it does no harm to do so twice or late. */
export function syncSchedule(database: Database, temporal: Client, taskQueue: string, cronId: string): Promise<void> {
  return database.transaction(async (transaction) => {
    const cron = await lockCron(transaction, cronId);
    if (!cron) return;
    if (cron.deleted) {
      await deleteSchedule(temporal, scheduleIdOf(cron));
      await deleteCron(transaction, cronId);
    } else {
      await putSchedule(temporal, scheduleOf(cron, taskQueue));
      await markSynced(transaction, cronId);
    }
    transaction.notify(topics.cron(cronId));
  });
}
