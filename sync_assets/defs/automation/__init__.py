"""The schedules and sensors."""
