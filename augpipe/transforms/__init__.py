"""One file a family. A transform is its parameters and a draw."""

from augpipe.transforms.annotated import *
from augpipe.transforms.colour import *
from augpipe.transforms.containers import *
from augpipe.transforms.crop import *
from augpipe.transforms.erasing import *
from augpipe.transforms.gaussian import *
from augpipe.transforms.input import *
from augpipe.transforms.mixing import *
from augpipe.transforms.output import *
from augpipe.transforms.policies import *
from augpipe.transforms.resize import *
from augpipe.transforms.tone import *
from augpipe.transforms.user import *
from augpipe.transforms.warps import *
