const KiB = 2 ** 10;
const MiB = 2 ** 20;
const GiB = 2 ** 30;

/** The limits that no config changes. Each has a row in docs/limits.md, and a case in test/long/limits/. */
export const MAX = {
  // Requests
  /** Node's own. */
  headerBytes: 16 * KiB,
  requestBytes: 8 * MiB,
  /** Room for the largest artifact in base64, or as text with escapes. */
  uploadBytes: 64 * MiB,
  /** Room for the deepest value in the deepest argument. */
  requestDepth: 128,
  /** Parsed and checked, a value takes a hundred times the bytes that it can be written in. */
  requestValues: 250_000,
  /** The MCP SDK's own. */
  batchMessages: 100,
  runnerRequestBytes: 16 * MiB,
  relayedRequestBytes: 16 * MiB,
  documentBytes: 8 * MiB,
  documentAliases: 10_000,
  userNameBytes: 200,

  // Arguments
  idBytes: 256,
  urlBytes: 4 * KiB,
  listItems: 100,
  runIds: 10_000,
  valueDepth: 100,

  // Launches
  promptBytes: MiB,
  commandBytes: 64 * KiB,
  envBytes: 256 * KiB,
  schemaBytes: 64 * KiB,
  skillRedirects: 5,
  steps: 3000,
  /** Keeps a graph's state far below Temporal's limit on a payload. */
  edges: 50_000,
  /** A default prompt is stored again with each step. */
  graphBytes: 64 * MiB,
  /** Each is compiled, and meanwhile the gateway serves nobody. */
  graphSchemaBytes: 512 * KiB,

  // Pipelines as programs
  expressionBytes: 4 * KiB,
  /** About a tenth of a second of work. */
  expressionCost: 10_000_000,
  inputBytes: MiB,
  /** Loops and pipelines inside one another. */
  nesting: 10,
  usedFiles: 100,
  /** Every later step is given it. */
  gatheredOutputBytes: 8 * MiB,

  // Runs
  instructionBytes: 64 * KiB,
  /** Every attempt's launch spec carries them all. */
  messages: 1000,
  shares: 1000,
  /** Linux takes 128 KiB in an argument, with the NUL that ends it. */
  argumentBytes: 128 * KiB - 1,
  outputBytes: 256 * KiB,
  shownOutputsBytes: 16 * KiB,
  reasonBytes: 4 * KiB,
  warningBytes: KiB,
  warningsOfAKind: 20,
  logAnswerBytes: 32 * MiB,
  logAnswerLines: 20_000,
  listedPromptBytes: KiB,
  /** An event can hold a whole prompt or picture. */
  eventLineCharacters: 3 * MiB,
  /** Escaped as JSON, a line still fits in a batch. */
  logLineCharacters: 16 * KiB,
  toolTextBytes: 2000,
  namedModels: 20,
  vcsOutputBytes: MiB,
  loginBytes: 256 * KiB,

  // Work
  workBytes: 4 * GiB,
  /** A patch travels as one JSON string inside another, which takes up to ten times its size in memory. */
  patchBytes: 32 * MiB,
  sideBranches: 200,
  nestedRepos: 20,
  submodules: 200,
  fetchRequestBytes: 16 * MiB,
  /** They travel in each attempt's launch spec. */
  copiedBytes: 4 * MiB,
  uncommittedBytes: 256 * MiB,
  pushBytes: GiB,
  pushedBranches: 100,
  commitMessageBytes: 16 * KiB,
  landingBatch: 32,

  // Swarms
  /** With the built-in text, a swarm's prompt stays under promptBytes. */
  swarmFileBytes: 512 * KiB,
  /** Each new one costs a process to read, and all are stored in the swarm's row. */
  claims: 2000,
  claimBytes: 4 * KiB,
  countedCommits: 10_000,
  /** More are likely to be dependencies or build output that nothing ignores yet. */
  firstCommitFiles: 2000,
  searchedFileBytes: MiB,

  // Parties, crons and memory
  postBytes: 256 * KiB,
  inboxBytes: 4 * MiB,
  shownEvents: 200,
  artifactBytes: 32 * MiB,
  artifacts: 10_000,
  members: 10_000,
  /** They all pass through the party's workflow, in one payload. */
  openBarriers: 500,
  crons: 200,
  /** cron.list shows them all whole. */
  cronsBytes: 16 * MiB,
  metadataBytes: 16 * KiB,
  /** OpenAI takes 8,191 tokens a text, and a token is at least a byte. */
  embeddedBytes: 8000,
  /** Each costs a look-up in each scope. */
  searchWords: 200,
  wordCharacters: 64,

  // Subagents, notifications and the web page
  bundleBytes: 8 * MiB,
  /** The two fields in which USTAR holds a path. */
  bundleNameBytes: 100,
  bundleFolderBytes: 155,
  answerBytes: MiB,
  webhooks: 1000,
  noticeTextBytes: 2000,
  noticeCommits: 100,
  slackCommits: 20,
  signInBytes: 16 * KiB,
  /** Each costs a check of access. A list of parties asks for 20. */
  watches: 100,

  // GitHub and triggers
  /** The most that GitHub sends. */
  deliveryBytes: 25 * MiB,
  /** Linux takes 128 KiB in a variable. */
  triggerEventBytes: 120_000,
  /** An escape can make six bytes of one. */
  triggerTextBytes: 16_000,
  triggerCommandBytes: 2000,
  defaultTitleBytes: 120,
  shownBodyCharacters: 8000,
  /** GitHub takes 65,536, and people add their own. */
  reportCharacters: 40_000,
} as const;
