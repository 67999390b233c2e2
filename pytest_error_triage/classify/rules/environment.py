"""What the machine lacks: variables, files, programs, libraries and room."""

from pytest_error_triage.classify.rules.spec import RuleSpec, Tier
from pytest_error_triage.model import ErrorType

_VARIABLE = r"(?-i:[A-Z][A-Z\d]{0,40}_[A-Z\d_]{1,60})"
_UNSET = r"(not (set|defined|found|configured|provided)|unset|missing|required|empty|undefined)"
_SHARED_LIBRARY = (
    r"cannot open shared object file|DLL load failed|Library not loaded|image not found"
    r"|error while loading shared libraries|Error loading shared library|no pq wrapper available"
    r"|version \S{1,30} not found \(required by|Could not find module '[^\n]{1,300}or one of its"
    r"|(cannot|could not|unable to|failed to) (load|find|locate) (the )?(shared |native )?library"
    r"|failed to find lib\w+|dlopen\([^\n]{0,400}no such file"
    r"|no library called|cannot find -l\w|library not found for -l"
    r"|SSL module is not available|Can't open lib\b"
    r"|Could not load file or assembly|未能加载文件或程序集|无法加载 DLL"
    r"|共有オブジェクトファイルを開けません"
)
#: The whole message of a `pytest.fail` that guards a test, and does not check its result.
_FAILED_FOR_A_VARIABLE = (
    rf"\A(the )?(env(ironment)? var\w* \S{{1,60}}|\$?{_VARIABLE}( env(ironment)? var\w*)?)"
    r" (is |was )?(not set|unset|must be set|required|missing)( in the environment)?($|[.,;:]| to )"
    rf"|\A(please )?(set|export) (the )?{_VARIABLE}|\Amissing (required )?env(ironment)? var"
)

_ENV_UNSET = RuleSpec(
    "env-unset",
    ErrorType.PERMANENT,
    "{subject} is not set | {message}",
    "Set {subject} in the environment. | Set the variable in the environment: {message}.",
)

SPECS = (
    _ENV_UNSET._replace(
        codes="os.environ",
        tier=Tier.REFINED,
        refined=(("ValidationError", r"environment variable"), ("Failed", _FAILED_FOR_A_VARIABLE)),
        subject=r"\A'([^'\n]{1,100})'\Z|\A[\s\S]{0,600}?variables?:? [\"'`$]{0,2}([A-Z][A-Z\d_]+)\b"
        r"|\b([A-Z][A-Z\d]*_[A-Z\d_]+)\b|\b([A-Z]{3,})\W? env",
    ),
    _ENV_UNSET._replace(
        types="UndefinedValueError",
        says=rf"\benv(ironment)?[ _]var(iable)?s?\b[^\n]{{0,80}}\b({_UNSET}|must be|n't set)"
        r"|\b(missing|unset|set|define|setting|add|no|required?)\b[^\n]{0,80} env(ironment)? var"
        r"(iable)?s?\b(?<!=\w)(?![^\n]{0,80}(backtrace|debug|timeout|to (disable|enable|see)))"
        rf"|{_VARIABLE}\W? (is |was )?({_UNSET}|must be set)\b|\b(missing|please set) {_VARIABLE}"
        r"|: unbound variable|parameter (null or )?not set|value: NotPresent"
        r"|环境变量[^\n。]{0,40}(未|没有|不存在|缺失)|(未设置|缺少|请设置)[^\n。]{0,40}环境变量"
        r"|環境変数[^\n。]{0,50}(されていません|未設定|ありません|見つかりません)",
        keywords=r"\b(set|export|provide|define) (the |your |an? )?(?-i:[A-Z\d_]{2,60})"
        r"_(KEY|TOKEN|SECRET|PASSWORD|URL|HOME)\b|\bin (the|your) environment\b"
        r"|make sure (the )?\w+ environment variable is set",
    ),
    RuleSpec(
        "library-missing",
        ErrorType.PERMANENT,
        "{subject} cannot be loaded | {message}",
        "Install the system library {subject}. | Install the system library: {message}.",
        types="UnsatisfiedLinkError DllNotFoundException",
        codes="WinError:126",
        says=_SHARED_LIBRARY,
        refined=(("ImportError OSError", _SHARED_LIBRARY),),
        subject=r"(?<![\w.+-])([\w.+-]{1,100}\.(?:so[.\d]*|dylib|dll))\b",
    ),
    RuleSpec(
        "program-missing",
        ErrorType.PERMANENT,
        "{subject} is not installed | {message}",
        "Install {subject}, or put it on PATH. | Install the missing program: {message}.",
        types="NoSuchDriverException GitCommandNotFound ExecutableNotFound TesseractNotFoundError"
        " CommandNotFoundException"
        " TesseractNotFound",
        says=r"command not found|executable (file )?not found|sh: (\d+: )?\S{1,100} not found"
        r"|is not recognized as (an internal|the name of)|needs to be in PATH|Bad git executable"
        r"|cannot find \w+ binary|Executable doesn't exist|Unable to (obtain|locate) driver"
        r"|only supports \w+ version|Host system is missing dependencies|Exec format error"
        r"|(not found|could not be found) (in|on) (the |your )?\W?PATH|\bspawn \S{1,200} ENOENT"
        r"|Could not find (Chrome|Chromium|browser|a valid Docker)|Missing X server"
        r"|cannot open display|Microsoft Visual C\+\+ [\d.]+ (or greater )?is required"
        r"|linker '…' not found|不是内部或外部命令|未找到命令|コマンドが見つかりません"
        r"|内部コマンドまたは外部コマンド|No suitable driver|command could be found"
        r"|executable[^\n.]{0,30} (not be found|is missing)"
        r"|Unable to locate executable|(辨識為|识别为) cmdlet|コマンドレット、関数"
        r"|(can't|cannot|could not|couldn't|unable to) (find|locate) (\S{1,40} ){0,3}"
        r"(compiler|executable|binary|installation|interpreter)\b"
        r"|compiled by a more recent version"
        r"|Cannot run program|could not select device driver"
        r"|JAVA_HOME is (set to an invalid|not defined)|\brequires go >="
        r"|invalid active developer path|Could NOT find \w+ \(missing"
        r"|\bengine '…' is incompatible|Unsupported major\.minor version",
        refined=(
            ("Failed", r"\A[\w.+-]{1,40} (is not installed|(is )?not (found )?(in|on) PATH)"),
        ),
        general_codes="exit:127 exit:9009",
        subject=r"(?<![^\s:])([\w.+-]{1,60}): (?:command )?not found|spawn (\S+) ENOENT"
        r"|exec: \"([^\"]+)\"|'([\w.-]+)' (?:is not recog|executable)|not found: ([\w.+-]+)"
        r"|\ACommand '([\w./+-]+)[ ']",
        hints=r"please install|could not be (found|located)"
        r"|\bis [\w-]{1,40} installed|make sure [^\n]{1,60} installed",
    ),
    RuleSpec(
        "file-missing",
        ErrorType.PERMANENT,
        "{subject} does not exist | {message}",
        "Create or install {subject}, or correct its path. | Supply the missing file: {message}.",
        types="FileNotFoundError FileNotFoundException NoSuchFileException PathNotFoundException"
        " DirectoryNotFoundException NoSuchPathError",
        codes="ENOENT WinError:2 WinError:3 Errno:2",
        says=r"No such file or directory|cannot find the (file|path) specified|\bfile not found"
        r"|\b(file|directory|path|folder) (\S{1,200} )?(does not|doesn't) exist"
        r"|找不到指定的(文件|路径|模块)|没有那个文件或目录|文件不存在|系統找不到"
        r"|指定された(ファイル|パス|モジュール)が見つかりません|そのようなファイルやディレクトリ"
        r"|Can't find model |not a valid (local )?(path|directory)"
        r"|could not open [^\n]{0,200}not exist"
        r"|(can't|cannot|could not|couldn't|unable to) find (\S{1,40} ){0,3}(file|directory|path)\b"
        r"|沒有此一檔案或目錄"
        r"|(未能|无法|無法)找到(文件|路径|檔案)|(目录|路径)不存在|(ファイル"
        r"|パス)[^\n。]{0,40}見つか"
        r"|(ファイル|ディレクトリ|フォルダー?)[がは](ありません|存在しません)",
        subject=r"(?:directory|specified|。)[:,] (?:\w+ )?['\"]([^'\"\n]+)"
        r"|(?<![^\s'])(?!ENOENT)([^\s:']{1,200})'?: [Nn]o such file|(?<!\S)(\S{1,200}) \(No such",
    ),
    RuleSpec(
        "database-missing",
        ErrorType.PERMANENT,
        "database {subject} does not exist | {message}",
        "Create the database {subject}, or correct its name. | Provide the database: {message}.",
        types="InvalidCatalogName InvalidCatalogNameError",
        codes="SQLSTATE:3D000 MySQL:1049 SQLITE_CANTOPEN SQLITE_NOTADB SQLITE_CORRUPT ORA:12154",
        says=r"\bdatabase \S{1,100} does not exist|Unknown database|unable to open database file"
        r"|file is not a database|disk image is malformed|Cannot open database"
        r"|Data source name not found|extension \S{1,60} is not available",
        subject=r"database \\?[\"']([\w.-]+)",
    ),
    RuleSpec(
        "disk-full",
        ErrorType.PERMANENT,
        "no space left on the disk",
        "Free some space on the disk that holds {subject}. | Free some space where {code} writes.",
        codes="ENOSPC EDQUOT WinError:112 SQLSTATE:53100 SQLITE_FULL MySQL:1114 MISCONF",
        says=r"No space left on device|disk (is )?full|Disk quota exceeded|not enough (disk )?space"
        r"|insufficient (disk space|storage)|磁盘空间不足|设备上没有空间"
        r"|空き(領域|容量)が(ありません|不足)|flood.stage watermark"
        r"|unable to extend [^\n]{0,80} in tablespace"
        r"|ディスク使用量制限|超出磁盘限额|磁碟配額已滿|已無多餘空間"
        r"|\bno space left|磁碟空間不足|(ディスク|ストレージ)の?容量が不足",
        status=(507,),
    ),
    RuleSpec(
        "limit-reached",
        ErrorType.PERMANENT,
        "{error}",
        "Raise the machine's limit, or make {code} use less: {message}.",
        types="MemoryError OutOfMemoryError",
        codes="ENOMEM EMFILE ENFILE OOMKilled",
        says=r"out of memory|Cannot allocate memory|Too many open files|OOM command not allowed"
        r"|メモリを確保できません|无法分配内存|ファイルを開きすぎ|打开的文件过多"
        r"|when used memory >|requires more system memory|内存不足|メモリ不足",
    ),
    RuleSpec(
        "package-missing",
        ErrorType.PERMANENT,
        "{subject} is not in the package index | {message}",
        "Correct the name or version of {subject}, or the index. | Correct the package: {message}.",
        codes="ETARGET",
        says=r"No matching distribution found|Could not find a version that satisfies"
        r"|Unable to locate package|is not in (this|the npm) registry|Could not find artifact"
        r"|requires a different Python|externally-managed-environment|no matching package named"
        r"|Failure to find \S{1,200} in ",
        tier=Tier.KEYWORD,
        subject=r"(?:found for|the requirement|locate package) (\S+)",
    ),
    RuleSpec(
        "not-configured",
        ErrorType.PERMANENT,
        "{message}",
        "Complete the configuration: {message}.",
        types="NoRegionError ProfileNotFound kubernetes.ConfigException MD5UnavailableError",
        says=r"must specify a region|Invalid kube-config|no configuration has been provided"
        r"|not a git repository|Please tell me who you are|detected dubious ownership"
        r"|no NVIDIA driver|No CUDA GPUs are available|driver version is insufficient"
        r"|setting must not be empty"
        r"|No time zone found with key"
        r"|unsupported locale setting"
        r"|nvml error|driver not loaded",
        general_types="ImproperlyConfigured",
        keywords=r"\bnot (configured|installed)\b|未配置|未安装",
    ),
)
