site_name: django-celery-sagas
strict: true
use_directory_urls: false # so that the site also opens from a folder
hooks: [docs/site/hooks.py]
exclude_docs: |
  /requirements.txt
  /site/*
  !/site/style.css
theme:
  name: readthedocs
  highlightjs: false # it would come from a CDN
extra_css: [site/style.css]
markdown_extensions:
  - codehilite: {guess_lang: false, noclasses: true}
  - toc: {permalink: "#"}
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - Start:
      - quickstart.md
      - design.md
      - comparison.md
      - celery.md
  - Write:
      - sagas.md
      - doubt.md
      - django.md
      - shapes.md
      - waiting.md
      - isolation.md
      - protection.md
      - versions.md
      - events.md
      - remote.md
      - throughput.md
      - testing.md
  - Run:
      - deployment.md
      - operations.md
      - runbook.md
      - admin.md
      - metrics.md
      - monitoring.md
      - privacy.md
  - Reference:
      - guarantees.md
      - api.md
      - settings.md
      - checks.md
      - commands.md
      - wire-format.md
      - performance.md
      - glossary.md
      - changelog.md
  - The shop:
      - shop.md
      - after-sales.md
      - shop-api.md
      - gateway.md
  - Contribute:
      - architecture.md
      - development.md
      - chaos.md
