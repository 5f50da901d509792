"""What commit c1cc9cf released, tested through `import rollout_watch`, the command and HTTP alone.

A failure here means that a user's program breaks: change the product, not the test. Additions pass.
The files in saved/ were written for or by that commit, and are never regenerated.
"""
