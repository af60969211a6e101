description: Write a test that shows a bug, see it fail, then fix the bug until that very test passes.
inputs:
  goal: { type: string, minLength: 1, description: What goes wrong and what should happen. }
harness: auto
agents:
  - id: reproduce
    loop:
      max: 3
      until: steps.fails.status == "succeeded"
      agents:
        - id: test
          # The repo's check cannot pass while the new test fails.
          check: ""
          prompt: |
            Write a test that shows this bug. Do not fix the bug: another agent will.

            <bug>
            ${{ inputs.goal }}
            </bug>

            Put the test where the repository keeps such tests, in their style. It must assert the right
            behaviour, so that it fails now and passes once the bug is fixed. Run it, and make sure that it
            fails because of the bug, and not because of a slip in the test or a missing import.

            Give the shell command that runs just that test, and the files that hold it, both from the folder
            that you started in. If you cannot make the bug show, end as failed and say what you tried.
          outputSchema:
            type: object
            properties:
              command: { type: string, minLength: 1 }
              files: { type: array, minItems: 1, items: { type: string } }
            required: [command, files]
            additionalProperties: false
        - id: fails
          after: [test]
          harness: shell
          readOnly: true
          env:
            TEST_COMMAND: ${{ steps.test.output.command }}
            TEST_FILES: ${{ steps.test.output.files.join("\n") }}
          prompt: |
            hashes=$(printf '%s\n' "$TEST_FILES" | while IFS= read -r file; do git hash-object -- "$file" || exit 1; done) ||
              { echo "one of the test's files is not there"; exit 1; }
            echo "\"$(echo $hashes)\"" >"$METAPROMPT_OUTPUT"
            bash -ec "$TEST_COMMAND"
            case $? in
              0) echo "the test passes, so it does not show the bug"; exit 1 ;;
              126 | 127) echo "the test's command cannot be run"; exit 1 ;;
              *) echo "the test fails, as it should" ;;
            esac
          outputSchema: { type: string }

  - id: repair
    after: [reproduce]
    loop:
      max: 3
      until: steps.passes.status == "succeeded"
      agents:
        - id: fix
          prompt: |
            Fix this bug.

            <bug>
            ${{ inputs.goal }}
            </bug>

            This command runs a test that shows it: ${{ steps.reproduce.output.test.command }}
            These files hold that test, and must stay exactly as they are: ${{ steps.reproduce.output.test.files.join(", ") }}

            Find the cause before you change anything, and fix it there, with no special case for the test.
            Look for the same mistake elsewhere. Put any further tests in other files, and leave unrelated code
            alone. If the test itself is wrong, end as failed and say why.

            End with a short summary of the cause and the fix.
        - id: passes
          after: [fix]
          harness: shell
          readOnly: true
          env:
            TEST_COMMAND: ${{ steps.reproduce.output.test.command }}
            TEST_FILES: ${{ steps.reproduce.output.test.files.join("\n") }}
            TEST_HASHES: ${{ steps.reproduce.output.fails }}
          prompt: |
            hashes=$(printf '%s\n' "$TEST_FILES" | while IFS= read -r file; do git hash-object -- "$file"; done)
            [ "$(echo $hashes)" = "$TEST_HASHES" ] || { echo "the test's files were changed; put them back"; exit 1; }
            bash -ec "$TEST_COMMAND" || { echo "the test still fails"; exit 1; }
            echo "the test passes"
