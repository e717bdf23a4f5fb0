"""Each stage beside what researchers use today. Every function yields `pairs.Contest`s, the stated size first."""
