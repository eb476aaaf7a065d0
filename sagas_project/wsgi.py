import os

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from whitenoise import WhiteNoise

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sagas_project.settings")

application = WhiteNoise(get_wsgi_application())
if settings.STATIC_ROOT.is_dir():  # once `collectstatic` has run
    application.add_files(settings.STATIC_ROOT, prefix=settings.STATIC_URL)
