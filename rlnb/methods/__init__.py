"""The methods, by family. Each family has one loop, and a file or a folder for each paper."""
