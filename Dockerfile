# The reference shop. compose.yaml runs each of its processes from this image.
FROM python:3.13-slim
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1
WORKDIR /app
COPY . .
RUN pip install "pip>=25.1" \
    && pip install --constraint requirements.txt --group shop ".[beat,metrics,redis]" \
    && python manage.py collectstatic --noinput \
    && useradd --create-home shop
USER shop
CMD ["gunicorn", "sagas_project.wsgi", "--bind=0.0.0.0:8000", "--workers=2", "--threads=8"]
