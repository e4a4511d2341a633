"""Runs graphs and schedules, and reads the weights and inputs that they run on."""
