"""Generating distorted clouds."""
