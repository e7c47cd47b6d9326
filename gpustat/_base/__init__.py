"""What every other subpackage uses: warnings, lists of names and optional packages."""
