description: Find every place that a sweeping change touches, give each part to an agent, then join and check the whole.
inputs:
  goal: { type: string, minLength: 1, description: The change to make everywhere. }
harness: auto
agents:
  - id: find
    readOnly: true
    prompt: |
      This change is to be made throughout the repository:

      <goal>
      ${{ inputs.goal }}
      </goal>

      Find every place that needs it. Search in more than one way, and include tests, scripts and docs.

      Split the work into parts that agents can do side by side, such as one for each package. No file may be
      in two parts. Leave out files that all parts share, such as a lock file, since a last step sees to those.
      Prefer a few parts of an hour's work to many tiny ones, and give none if nothing needs the change.

      Also write one recipe that every part follows, with an example of the code before and after.
    outputSchema:
      type: object
      properties:
        recipe: { type: string }
        parts:
          type: array
          items: { type: string, description: The folders or files of one part. }
      required: [recipe, parts]
      additionalProperties: false

  - id: each
    after: [find]
    forEach: steps.find.output.parts
    # The repo's check may not pass until all parts are done.
    check: ""
    prompt: |
      Make this change in one part of the repository: ${{ item }}

      <goal>
      ${{ inputs.goal }}
      </goal>

      <recipe>
      ${{ steps.find.output.recipe }}
      </recipe>

      Other agents are doing the other parts at this moment, so change no file outside yours. Keep behaviour as
      it is unless the goal says otherwise, and run your part's tests.

      End with a short summary. Name whatever did not fit the recipe, and whatever must change outside your part.

  - id: finish
    after: [each]
    if: size(steps.find.output.parts) > 0
    prompt: |
      Several agents have each made this change in one part of the repository, and your checkout holds it all:

      <goal>
      ${{ inputs.goal }}
      </goal>

      <recipe>
      ${{ steps.find.output.recipe }}
      </recipe>

      Finish it. Search again for places that were missed, do what their summaries ask for, and update the
      files that the parts share. Remove what nothing uses any more. Then run all the tests and mend what
      fails, without weakening a test.

      End with a short summary, and name any place that you left as it was, with the reason.
