release: for alias in default inventory payment shipping; do python manage.py migrate --noinput --database $alias || exit; done
web: python manage.py collectstatic --noinput && exec gunicorn sagas_project.wsgi --workers 2 --threads 8
orders: celery -A sagas_project worker -Q orders,celery -n orders@%h --concurrency 2
inventory: celery -A sagas_project worker -Q inventory -n inventory@%h --concurrency 2
payment: celery -A sagas_project worker -Q payment -n payment@%h --concurrency 2
shipping: celery -A sagas_project worker -Q shipping -n shipping@%h --concurrency 2
beat: celery -A sagas_project beat
