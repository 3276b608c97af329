# Felloe's settings for this repository. Commit this file; flags win over it.
# To use a setting, remove the # before it. "hub schema" describes them all.
#
{plans}

# What every commit must pass before it lands. Felloe runs these itself, in order.
# Once set, they are the only ones: none is detected, or taken from a plan.
{checks}

# Runs before every agent job, and in a clean tree for every commit that is checked.
# Left out, it is detected.
{setup}

# Who writes the code, and who reviews it. {agents}
# Left out, each worker takes the first that it finds, and another for reviews if it can.
#agent: {agent}
#reviewer: {reviewer}

# Variables, and files outside git, that agents and checks need on your own machine.
#env: [DATABASE_URL]
#copy: [.env]

# Tasks run in the plan's order. This lets those with known and disjoint files run together.
#parallel: true
#slots: 3

# Go on past a blocked task, skipping only the tasks that need it.
#allow_partial: true

# With sdlc, each task passes through requirement, design, develop, test and deploy.
#pipeline: sdlc

# Ask a person before a task that changes these paths lands.
#workflow: {gates: [{before: land, paths: [migrations/]}]}

# Rounds of fixing a task's findings, and further tries after a crash or a timeout.
#max_fix_rounds: 5
#max_retries: 3

# A run that crosses a budget waits, with its work kept. Dollars, or such as "2m tokens".
#budget: 20
#task_budget: 5

# Limits for one agent call, for an agent that prints nothing, and for one check.
#job_timeout: 60m
#idle_timeout: 10m
#check_timeout: 30m
