"""The prompts, commands and replies of the scripted sessions."""

WORK = "Mend the marmalade recipe play:work"
WORK_BEGUN = "I will look first."
WORK_DONE = "The marmalade now has quince in it."
PASSING = "echo kumquat"
FAILING = "sh -c 'echo medlar; exit 3'"
RECIPE, BEFORE, AFTER = "recipe.txt", "lemon", "quince"
TASK = "Count the jars play:child"
TASK_DONE = "There are twelve jars."
QUERY = {"query": "marmalade"}
BY_HAND = "Wash the fruit by hand."
LABEL = "Label each jar with the date."
GIT = "git -c user.name=Test -c user.email=test@example.com"
