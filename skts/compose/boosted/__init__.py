"""The learned forecaster: one model for all series, origins and steps ahead."""
