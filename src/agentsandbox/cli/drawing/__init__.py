"""Progress, graphs, reports and profiles, as they are shown."""
