#!/bin/sh
# The mongo image in docker-compose.yml runs this once, when its data volume is new.
set -e
mongoimport --db news --collection docs --file /fixtures/news.jsonl
mongoimport --db news --collection sources --file /fixtures/sources.jsonl
