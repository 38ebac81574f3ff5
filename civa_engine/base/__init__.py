"""What any program needs: errors, settings, files, plugins, processes. Nothing of the field."""
