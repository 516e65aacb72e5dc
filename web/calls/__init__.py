"""Calls as their owners see them: lists, transcripts, prompts, minutes, and speaking on one."""
