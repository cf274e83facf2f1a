"""``python -m kinlearn`` is the ``kinlearn`` command."""

from kinlearn.cli import main

main()
