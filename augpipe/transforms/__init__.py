"""One file a family. A transform is its parameters and a draw."""

from augpipe.transforms.annotated import *
from augpipe.transforms.blur import *
from augpipe.transforms.camera import *
from augpipe.transforms.casts import *
from augpipe.transforms.channels import *
from augpipe.transforms.colour import *
from augpipe.transforms.containers import *
from augpipe.transforms.crop import *
from augpipe.transforms.distortion import *
from augpipe.transforms.dropout import *
from augpipe.transforms.edges import *
from augpipe.transforms.erasing import *
from augpipe.transforms.gaussian import *
from augpipe.transforms.histogram import *
from augpipe.transforms.input import *
from augpipe.transforms.mixing import *
from augpipe.transforms.noise import *
from augpipe.transforms.output import *
from augpipe.transforms.policies import *
from augpipe.transforms.resize import *
from augpipe.transforms.temporal import *
from augpipe.transforms.tone import *
from augpipe.transforms.user import *
from augpipe.transforms.volume import *
from augpipe.transforms.warps import *
