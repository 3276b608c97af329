module github.com/felloe-hq/felloe/tools/lint

go 1.26
