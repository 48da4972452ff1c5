from .atomic import replacing as replacing
from .atomic import write_text as write_text
from .folders import load_folder as load_folder
from .folders import save_folder as save_folder
from .folders import to_jsonable as to_jsonable
from .models import StoredModel as StoredModel
from .models import load_model as load_model
from .models import save_model as save_model
