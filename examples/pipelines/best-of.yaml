description: Have three agents try one task side by side, and keep the change that a judge finds best.
inputs:
  goal: { type: string, minLength: 1, description: The task. }
harness: auto
agents:
  - id: try
    prompt: |
      ${{ inputs.goal }}

      Read the code first, and follow its conventions. Make the smallest change that does all of the task, add
      tests that fail without it, and run them. Do not weaken or remove a test to make it pass.

      End with a short summary of what you changed and how you know that it works.
    candidates: [{ harness: auto }, { harness: auto-2 }, { harness: auto-3 }]
    judge:
      prompt: |
        Go by the changes themselves, and not by their summaries. First rule out any that leaves part of the task
        undone, breaks something else, or weakens a test. Of the rest, choose the one that a maintainer would
        most like to own: the simplest, with tests that would catch a regression.
