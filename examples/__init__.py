"""The example networks, which ship with the package."""
