description: Have three agents read a change, each for other faults, and a fourth check their findings and write one report.
inputs:
  goal:
    type: string
    minLength: 1
    description: What to review.
    default: the commits on this branch that the default branch lacks, or the last commit if there are none
harness: auto
x-findings: &findings
  type: object
  properties:
    findings:
      type: array
      items:
        type: object
        properties:
          where: { type: string, description: The file and line. }
          problem: { type: string, description: What goes wrong and on which input. }
          fix: { type: string }
        required: [where, problem, fix]
  required: [findings]
agents:
  - id: correctness
    readOnly: true
    outputSchema: *findings
    prompt: |
      Review ${{ inputs.goal }}

      Look for bugs: wrong results, cases that are not handled, errors that are swallowed, races, and callers
      that the change breaks. Read the code around the change, and run it where that settles a doubt.

      Report only faults that you can show with an input or a sequence of events. No findings is a good answer.
  - id: security
    harness: auto-2
    readOnly: true
    outputSchema: *findings
    prompt: |
      Review ${{ inputs.goal }}

      Look for ways to lose or leak data: outside input that reaches a command, a query, a path or a page,
      missing checks of rights, secrets in logs, and work that has no bound. Follow each input from where it
      enters to where it is used.

      Report only faults that you can show with an input or a sequence of events. No findings is a good answer.
  - id: tests
    harness: auto-3
    readOnly: true
    outputSchema: *findings
    prompt: |
      Review ${{ inputs.goal }}

      Look at what will keep it working: behaviour that no test covers, tests that cannot fail or were weakened,
      docs that are now untrue, and new code that repeats what the repository has. Run the tests. Break the new
      code on purpose to see whether one notices, as none of your edits is kept.

      Report only what a maintainer would want mended, and no matters of taste. No findings is a good answer.
  - id: report
    after: [correctness, security, tests]
    readOnly: true
    prompt: |
      Three reviewers have read ${{ inputs.goal }}

      Their findings are in the file $METAPROMPT_INPUTS. Check each against the code, since reviewers make
      mistakes. Drop those that are wrong or only a matter of taste, and join those that have one cause.

      Write one report for the author, with the gravest finding first. Give each its file and line, what goes
      wrong, and how to mend it. Approve if nothing is left that should stop a merge.
    outputSchema:
      type: object
      properties:
        approved: { type: boolean }
        report: { type: string, description: The report in Markdown. }
      required: [approved, report]
      additionalProperties: false
