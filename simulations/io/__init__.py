"""Readers for tableau files and word lists, and writers for Praat and OTSoft."""
