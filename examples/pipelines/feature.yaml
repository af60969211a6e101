description: Plan a change, have you approve the plan, then build and review it until the reviewer approves.
inputs:
  goal: { type: string, minLength: 1, description: What to build. }
  approve: { type: boolean, default: true, description: Wait for your approval of the plan. }
harness: auto
agents:
  - id: design
    loop:
      max: 5
      agents:
        - id: plan
          readOnly: true
          prompt: |
            Plan this change. Another agent will build it from your plan alone.

            <goal>
            ${{ inputs.goal }}
            </goal>

            Read the code that it touches, that code's tests, and any notes for contributors. Look for something
            like it in the repository that the change should follow or reuse.

            Give the smallest plan that meets the goal. Name the files to change and what changes in each, the
            tests that will show that it works, and what could break for present users. Where the goal can be
            read in two ways, say which you chose. Keep it short enough to read in two minutes.

            If a person has sent an earlier plan back, answer each of their points, and give the whole plan again.
          outputSchema:
            type: object
            properties: { plan: { type: string, description: The plan in Markdown. } }
            required: [plan]
            additionalProperties: false
        - id: approve
          after: [plan]
          if: inputs.approve
          approval: true

  - id: work
    after: [design]
    loop:
      max: 4
      until: steps.review.output.approved
      agents:
        - id: build
          prompt: |
            ${{ round == 1 ? "Build this change." : "A reviewer has read your change. Mend each finding, or say in your summary why it is mistaken." }}

            <goal>
            ${{ inputs.goal }}
            </goal>

            <plan>
            ${{ steps.design.output.plan.plan }}
            </plan>

            Follow the plan, and the conventions of the code around you. If the plan turns out to be wrong, do
            what the goal needs and say so. Add tests that fail without your change, run them, and update any
            docs that the change makes untrue. Do not weaken or remove a test to make it pass, and leave
            unrelated code alone.

            End with a short summary of what you changed and how you know that it works.
        - id: review
          after: [build]
          harness: auto-2
          readOnly: true
          prompt: |
            Review the change that `git diff $METAPROMPT_SHA` shows. It is meant to do this:

            <goal>
            ${{ inputs.goal }}
            </goal>

            Do not take the author's summary on trust. Read the change and the code that calls it, run the tests,
            and try an input that the author may not have thought of. Check that all of the goal is met, that
            the new tests would fail without the change, and that no test was weakened.

            Report only what should stop a merge, each with its file and line, what goes wrong, and how to mend
            it. Matters of taste are not findings. Approve if there are none. If you have reviewed this change
            before, check your earlier findings and what has changed since.
          outputSchema:
            type: object
            properties:
              approved: { type: boolean }
              findings: { type: array, items: { type: string } }
            required: [approved, findings]
            additionalProperties: false
