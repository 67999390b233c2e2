"""Run tests again in a child process, under changed conditions or on changed code."""
