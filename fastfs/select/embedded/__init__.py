"""Embedded methods, which select while they learn."""
